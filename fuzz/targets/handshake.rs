#![no_main]

replicate_fuzz::target!(handshake);
