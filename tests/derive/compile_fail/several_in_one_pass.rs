use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(optin, name = 7)]
struct Player {
    #[rep(notfy, cond = "Owner")]
    health: u16,
    #[rep(array_size = 100, range = 0..9)]
    items: Vec<u32>,
    #[rep(skip, precision = 0.1)]
    speed: f32,
}

// Uses of the type add no errors.
#[derive(Replicated)]
struct Team(Vec<Player>);

fn main() {
    Player::descriptor();
}
