//! Everything that the registries hold, as the JSON that `docs/formats.md` specifies.
//!
//! One object's entries at a time are copied out from under its lock, in less room than their text takes.

mod json_writer;

use std::collections::BTreeMap;

use crate::error::Result;
use crate::text::Hex;
use crate::{cubin, mapping, multicast, pointers, var};
use json_writer::{JsonWriter, Members};

const FORMAT: u32 = 1;

/// Members are in alphabetical order.
pub fn json() -> Result<Vec<u8>> {
    let mut json = JsonWriter::default();
    json.object(|state| {
        state.add("allocators")?.objects(var::Heap::all(), |allocator, heap| {
            devices(allocator, heap.ledger.all())?;
            allocator.add("name")?.bytes(&heap.name)
        })?;
        state
            .add("cubin_registries")?
            .objects(cubin::registries(), |out, table| cubin_registry(out, &table))?;
        state.add("format")?.scalar(FORMAT)?;
        state.add("map_managers")?.objects(mapping::managers(), |out, table| map_manager(out, &*table))?;
        state.add("mcast")?.objects(pointers::REGISTRY.entries()?, |entry, range| {
            address(entry, "owner", range.owner)?;
            address(entry, "pointer", range.start)?;
            entry.add("size")?.scalar(range.size)
        })?;
        state
            .add("multicast_buffers")?
            .objects(multicast::Buffer::all(), |out, buffer| multicast_buffer(out, &buffer))?;
        state.add("sessions")?.objects(var::pool::sessions(), |session, (id, leases)| {
            session.add("id")?.plain_string(id)?;
            session.add("leases")?.scalar(leases)
        })?;
        state.add("var_managers")?.objects(var::managers(), |out, table| var_manager(out, &table))?;
        state.add("version")?.plain_string(env!("CARGO_PKG_VERSION"))
    })?;
    json.finish()
}

/// A string, since many JSON readers round integers above 2^53.
fn address(out: &mut Members<'_>, name: &'static str, address: usize) -> Result<()> {
    out.add(name)?.plain_string(format_args!("{address:#x}"))
}

fn multicast_buffer(out: &mut Members<'_>, buffer: &multicast::BufferStatus) -> Result<()> {
    address(out, "address", buffer.address)?;
    out.add("device_id")?.scalar(buffer.request.device)?;
    out.add("group_size")?.scalar(buffer.request.group_size)?;
    out.add("live_bytes")?.scalar(buffer.live_bytes())?;
    out.add("rank")?.scalar(buffer.request.rank)?;
    out.add("size")?.scalar(buffer.request.size)
}

fn cubin_registry(out: &mut Members<'_>, registry: &cubin::CubinTable) -> Result<()> {
    let stats = registry.stats();
    out.add("cache_faults")?.scalar(stats.cache_faults)?;
    out.add("cache_hits")?.scalar(stats.cache_hits)?;
    out.add("cache_misses")?.scalar(stats.cache_misses)?;
    out.add("compile_seconds")?.scalar(stats.compile_time.as_secs_f64())?;
    out.add("compiles")?.scalar(stats.compiles)?;
    out.add("entries")?.objects(registry.summary()?, |entry, cubin| {
        entry.add("initialized")?.scalar(cubin.initialized)?;
        entry.add("key")?.plain_string(Hex(&cubin.key))?;
        entry.add("size")?.scalar(cubin.image_size)
    })?;
    out.add("failed_compiles")?.scalar(stats.failed_compiles)
}

fn devices(out: &mut Members<'_>, usage: BTreeMap<u32, var::Usage>) -> Result<()> {
    out.add("devices")?.objects(usage, |device, (id, usage)| {
        device.add("allocations")?.scalar(usage.allocations)?;
        device.add("device_id")?.scalar(id)?;
        device.add("failed_frees")?.scalar(usage.failed_frees)?;
        device.add("live_bytes")?.scalar(usage.live_bytes)?;
        device.add("peak_bytes")?.scalar(usage.peak_bytes)
    })
}

fn var_manager(out: &mut Members<'_>, manager: &var::VariableTable) -> Result<()> {
    out.add("allocator")?.bytes(&manager.heap.name)?;
    devices(out, manager.ledger.all())?;
    out.add("session")?.scalar(manager.session.map(|id| id.to_string()))?;
    out.add("variables")?.objects(manager.variables()?, |entry, (name, variable)| {
        address(entry, "address", variable.address)?;
        entry.add("adopted")?.scalar(variable.adopted)?;
        entry.add("device_id")?.scalar(variable.device)?;
        entry.add("key")?.bytes(&name)?;
        entry.add("loaded")?.scalar(variable.loaded)?;
        entry.add("size")?.scalar(variable.size)
    })
}

fn map_manager(out: &mut Members<'_>, manager: &dyn mapping::Inspect) -> Result<()> {
    out.add("double_maps")?.scalar(manager.double_maps())?;
    out.add("mappings")?.objects(manager.mappings()?, |entry, mapping| {
        address(entry, "mapped_ptr", mapping.pointer)?;
        address(entry, "storage", mapping.storage)?;
        address(entry, "stream", mapping.stream)
    })
}
