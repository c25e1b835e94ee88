//! Multicast buffers: memory on every GPU of a group, and one address that writes to all of it.

mod backing;
mod buffer;
mod diagnosis;
mod layout;
mod mailbox;
mod rank_info;
mod registration;
mod request;
mod team;
mod vote;

pub use buffer::{Buffer, BufferStatus};
pub use layout::SIGNAL_PAD_SIZE;
pub use request::Request;
