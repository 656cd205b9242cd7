//! The `sessift` command.

// Compiled here as a client of the library, so the compiler holds it to the public interface.
mod cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // The library parses SQL on a deep stack, and would otherwise map a new one for each condition.
    stacker::grow(320 << 20, cli::run)
}
