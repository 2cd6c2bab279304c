//! What a client presents to join: its name, whether it plays or watches, and the server's token.

use crate::Result;
use crate::game::Visitor;
use crate::objects::MAX_NAME;

pub fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes).map_err(|error| format!("cannot make a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

pub fn write(Visitor { name, is_spectator }: &Visitor, token: &str) -> String {
    format!("{name}:{}:{token}", if *is_spectator { "watch" } else { "play" })
}

/// Gives the visitor, or the reason to reject the client.
pub fn read(ticket: &[u8], token: &str) -> Result<Visitor, String> {
    match str::from_utf8(ticket).unwrap_or_default().splitn(3, ':').collect::<Vec<_>>()[..] {
        [name, role, given] if given == token => {
            Ok(Visitor { name: parse_name(name)?, is_spectator: role == "watch" })
        }
        _ => Err("wrong token".to_owned()),
    }
}

/// Names are printed on other players' terminals, so they are kept plain.
pub fn parse_name(name: &str) -> Result<String, String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_plain && (1..=MAX_NAME).contains(&name.len()) {
        Ok(name.to_owned())
    } else {
        Err(format!("a name is 1 to {MAX_NAME} letters and digits"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_needs_the_token_and_a_plain_name() {
        for visitor in [Visitor::player("Ada"), Visitor::spectator("Bo")] {
            assert_eq!(read(write(&visitor, "se:cret").as_bytes(), "se:cret"), Ok(visitor));
        }
        for ticket in [&b"Ada:play:guess"[..], b"secret", b"", b"\xff:play:secret"] {
            assert_eq!(read(ticket, "secret").unwrap_err(), "wrong token");
        }
        for name in ["", "\x1b[2J", "ThirteenChars"] {
            let refusal =
                read(write(&Visitor::player(name), "secret").as_bytes(), "secret").unwrap_err();
            assert!(refusal.starts_with("a name is"), "{refusal}");
        }
    }
}
