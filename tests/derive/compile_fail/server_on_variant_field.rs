use replicate_runtime::Replicated;

#[derive(Replicated)]
#[rep(authority = "Master")]
enum Weather {
    Rain(#[rep(server)] u8),
}

fn main() {}
