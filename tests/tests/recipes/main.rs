//! The blocks of `docs/recipes.md` are one program, which `program.rs` has whole.

#[test]
fn the_program_is_the_pages_and_runs() -> Result<(), Box<dyn std::error::Error>> {
    let blocks = include_str!("../../../docs/recipes.md").split("```").skip(1).step_by(2);
    let blocks: Vec<_> = blocks.map(|block| block.trim_start_matches("rust\n")).collect();
    let program = format!("{{\n{}}}\n", blocks.join("\n"));
    assert!(program == include_str!("program.rs"), "docs/recipes.md differs from program.rs");
    include!("program.rs");
    Ok(())
}
