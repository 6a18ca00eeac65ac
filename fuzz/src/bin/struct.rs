#![no_main]
ruvio_fuzz::target!(STRUCT);
