use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(post_receive = "settle")]
struct Player {
    health: u16,
}

impl Player {
    fn settle(&mut self, _old: u16) {}
}

fn main() {}
