//! What a client presents to join: its player's name and the server's token.

use crate::Result;
use crate::objects::MAX_NAME;

pub fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes).map_err(|error| format!("cannot make a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

pub fn write(name: &str, token: &str) -> String {
    format!("{name}:{token}")
}

/// Gives the name, or the reason to reject the client.
pub fn read(ticket: &[u8], token: &str) -> Result<String, String> {
    match str::from_utf8(ticket).ok().and_then(|text| text.split_once(':')) {
        Some((name, given)) if given == token => parse_name(name),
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
        assert_eq!(read(write("Ada", "se:cret").as_bytes(), "se:cret").unwrap(), "Ada");
        for ticket in [&b"Ada:guess"[..], b"secret", b"", b"\xff:secret"] {
            assert_eq!(read(ticket, "secret").unwrap_err(), "wrong token");
        }
        for name in ["", "\x1b[2J", "ThirteenChars"] {
            let refusal = read(write(name, "secret").as_bytes(), "secret").unwrap_err();
            assert!(refusal.starts_with("a name is"), "{refusal}");
        }
    }
}
