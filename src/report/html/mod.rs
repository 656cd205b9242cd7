//! Self-contained HTML pages. The templates escape every value, and no data is ever put into a script.

pub mod audit;
pub mod page;
pub mod scores;
pub mod timeline;

pub use audit::write_audit;
pub use page::write_document;
pub use scores::{write_contrast, write_stats};
pub use timeline::write_timeline;
