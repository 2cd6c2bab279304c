#![no_main]

replicate_fuzz::target!(server);
