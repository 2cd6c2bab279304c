//! Runs the Rust blocks of the README and of each page in `docs/` as doctests. Those of the
//! tutorial are the files of `examples/coins`, which tests them. Those of the recipes are one program,
//! which `tests/recipes` runs. The Bevy adapter runs its own page.

macro_rules! page {
    ($name:ident, $path:literal) => {
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    };
}

page!(readme, "README.md");
page!(architecture, "docs/architecture.md");
page!(arena, "docs/arena.md");
page!(attributes, "docs/attributes.md");
page!(authority, "docs/authority.md");
page!(fast_arrays, "docs/fast-arrays.md");
page!(browser, "docs/browser.md");
page!(calls, "docs/calls.md");
page!(bandwidth, "docs/bandwidth.md");
page!(conditions, "docs/conditions.md");
page!(dormancy, "docs/dormancy.md");
page!(ecs, "docs/ecs.md");
page!(guarantees, "docs/guarantees.md");
page!(inputs, "docs/inputs.md");
page!(lag_compensation, "docs/lag-compensation.md");
page!(joining, "docs/joining.md");
page!(levels, "docs/levels.md");
page!(limits, "docs/limits.md");
page!(listen_server, "docs/listen-server.md");
page!(objects, "docs/objects.md");
page!(on_rep, "docs/on-rep.md");
page!(performance, "docs/performance.md");
page!(pooling, "docs/pooling.md");
page!(prediction, "docs/prediction.md");
page!(profiler, "docs/profiler.md");
page!(relevancy, "docs/relevancy.md");
page!(quic, "docs/quic.md");
page!(smoothing, "docs/smoothing.md");
page!(subobjects, "docs/subobjects.md");
page!(teams, "docs/teams.md");
page!(threads, "docs/threads.md");
page!(transport, "docs/transport.md");
page!(troubleshooting, "docs/troubleshooting.md");
page!(types, "docs/types.md");
page!(unreal_and_fusion, "docs/unreal-and-fusion.md");
page!(wire_format, "docs/wire-format.md");
