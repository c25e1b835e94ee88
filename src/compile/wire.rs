//! Values as bytes, for cache entries and for messages to and from the helper.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Result, buffer, ensure_room, error};

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let unencodable = |why| error!(Internal, "cannot encode a message: {why}");
    let size = postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default());
    postcard::to_extend(value, buffer(size.map_err(unencodable)?)?).map_err(unencodable)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    ensure_room(bytes.len())?;
    postcard::from_bytes(bytes).map_err(|why| error!(BadData, "its contents are garbled: {why}"))
}

pub fn send(peer: &mut impl Write, message: &[u8]) -> io::Result<()> {
    peer.write_all(&message.len().to_ne_bytes())?;
    peer.write_all(message)
}

pub fn receive(peer: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut size, mut message) = ([0; size_of::<usize>()], Vec::new());
    peer.read_exact(&mut size)?;
    let size = usize::from_ne_bytes(size);
    message.try_reserve_exact(size)?;
    message.resize(size, 0);
    peer.read_exact(&mut message).map(|()| message)
}
