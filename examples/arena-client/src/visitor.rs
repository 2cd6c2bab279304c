//! What a client presents to join: its name, whether it plays or watches, and the server's token.

use crate::objects::MAX_NAME;

/// Whom a client has asked to join as.
#[derive(Clone, Debug, PartialEq)]
pub struct Visitor {
    pub name: String,
    pub is_spectator: bool,
}

impl Visitor {
    pub fn player(name: &str) -> Self {
        Self { name: name.to_owned(), is_spectator: false }
    }

    pub fn spectator(name: &str) -> Self {
        Self { name: name.to_owned(), is_spectator: true }
    }

    /// The name comes last, so that it can hold any character.
    pub fn write(&self, token: &str) -> String {
        format!("{token}:{}:{}", if self.is_spectator { "watch" } else { "play" }, self.name)
    }

    /// Gives the visitor, or the reason to reject the client.
    pub fn read(request: &[u8], token: &str) -> Result<Self, String> {
        match str::from_utf8(request).unwrap_or_default().splitn(3, ':').collect::<Vec<_>>()[..] {
            [given, role, name] if given == token => {
                Ok(Self { name: parse_name(name)?, is_spectator: role == "watch" })
            }
            _ => Err("wrong token".to_owned()),
        }
    }
}

/// Names are printed on other players' terminals, so they have no control characters.
pub fn parse_name(name: &str) -> Result<String, String> {
    let name = name.trim();
    let is_plain =
        name.chars().all(|it| it.is_alphanumeric() || it.is_ascii_graphic() || it == ' ');
    if is_plain && (1..=MAX_NAME).contains(&name.len()) {
        Ok(name.to_owned())
    } else {
        Err(format!("a name is 1 to {MAX_NAME} bytes of letters, digits and punctuation"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_visitor_needs_the_token_and_a_printable_name() {
        let read = |visitor: &Visitor| Visitor::read(visitor.write("secret").as_bytes(), "secret");
        for visitor in [Visitor::player("<b>Zoë: 1"), Visitor::spectator("Bo")] {
            assert_eq!(read(&visitor), Ok(visitor));
        }
        for request in [&b"guess:play:Ada"[..], b"secret", b"", b"secret:play:\xff"] {
            assert_eq!(Visitor::read(request, "secret").unwrap_err(), "wrong token");
        }
        for name in [" ", "\x1b[2J", "a\u{202e}b", "ThirteenChars"] {
            assert!(read(&Visitor::player(name)).unwrap_err().starts_with("a name is"), "{name}");
        }
    }
}
