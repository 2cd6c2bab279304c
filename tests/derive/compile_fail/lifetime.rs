use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Label<'a> {
    text: &'a str,
}

fn main() {}
