//! The `sessift` command.

// Compiled here as a client of the library, so the compiler holds it to the public interface.
mod cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sessift::on_deep_stack(cli::run)
}
