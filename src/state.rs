//! Everything that the registries hold, as the JSON that `docs/formats.md` specifies.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::text::Hex;
use crate::{cubin, mapping, mcast, multicast, var};

const FORMAT: u32 = 1;

/// More bytes than [`json`] and its text take together.
pub fn cost() -> usize {
    let entry = |key: &[u8]| 4096 + 16 * key.len();
    let costs: [Vec<usize>; 4] = [
        vec![mcast::REGISTRY.entries().len() * entry(b"")],
        cubin::Registry::survey(|registry| registry.weigh(entry)),
        var::Manager::survey(|manager| manager.weigh(entry)),
        mapping::Manager::survey(|manager| manager.mappings().len() * entry(b"")),
    ];
    costs.iter().flatten().map(|entries| entry(b"") + entries).sum()
}

pub fn json() -> Value {
    let sessions =
        var::pool::sessions().into_iter().map(|(id, leases)| json!({"id": id.to_string(), "leases": leases}));
    let allocators = var::Heap::all()
        .into_iter()
        .map(|heap| json!({"name": text(&heap.name), "devices": devices(heap.ledger.all())}));
    json!({
        "format": FORMAT,
        "version": env!("CARGO_PKG_VERSION"),
        "mcast": Value::from_iter(mcast::REGISTRY.entries().into_iter().map(mcast_entry)),
        "multicast_buffers": multicast::Buffer::survey(multicast_buffer),
        "cubin_registries": cubin::Registry::survey(cubin_registry),
        "allocators": Value::from_iter(allocators),
        "sessions": Value::from_iter(sessions),
        "var_managers": var::Manager::survey(var_manager),
        "map_managers": mapping::Manager::survey(map_manager),
    })
}

/// A string, since many JSON readers round integers above 2^53.
fn address(address: usize) -> String {
    format!("{address:#x}")
}

/// A string if the bytes are UTF-8, and `{"hex": ...}` if not.
fn text(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| json!({"hex": Hex(bytes).to_string()}), Value::from)
}

fn mcast_entry(entry: mcast::Range) -> Value {
    json!({"pointer": address(entry.start), "size": entry.size, "owner": address(entry.owner)})
}

fn multicast_buffer(buffer: &multicast::Status) -> Value {
    json!({
        "device_id": buffer.request.device,
        "rank": buffer.request.rank,
        "group_size": buffer.request.group_size,
        "address": address(buffer.address),
        "size": buffer.request.size,
        "live_bytes": buffer.live_bytes(),
    })
}

fn cubin_registry(registry: &cubin::State) -> Value {
    let entries = registry.summary().into_iter().map(|(key, size, initialized)| {
        json!({"key": Hex(key).to_string(), "size": size, "initialized": initialized})
    });
    let stats = registry.stats();
    json!({
        "entries": Value::from_iter(entries),
        "compiles": stats.compiles,
        "failed_compiles": stats.failed_compiles,
        "compile_seconds": stats.compile_time.as_secs_f64(),
        "cache_hits": stats.cache_hits,
        "cache_misses": stats.cache_misses,
        "cache_faults": stats.cache_faults,
    })
}

fn devices(usage: BTreeMap<u32, var::Usage>) -> Value {
    Value::from_iter(usage.into_iter().map(|(device, usage)| {
        json!({
            "device_id": device,
            "allocations": usage.allocations,
            "live_bytes": usage.live_bytes,
            "peak_bytes": usage.peak_bytes,
            "failed_frees": usage.failed_frees,
        })
    }))
}

fn var_manager(manager: &var::State) -> Value {
    let variables = manager.survey(|key, variable| {
        json!({
            "key": text(key),
            "device_id": variable.device,
            "address": address(variable.address),
            "size": variable.size,
            "loaded": variable.is_loaded(),
            "adopted": variable.is_adopted(),
        })
    });
    json!({
        "session": manager.session.map(|id| id.to_string()),
        "allocator": text(&manager.heap.name),
        "devices": devices(manager.ledger.all()),
        "variables": variables,
    })
}

fn map_manager(manager: &mapping::State) -> Value {
    let mappings = manager.mappings().into_iter().map(|mapping| {
        json!({"storage": address(mapping.storage), "stream": address(mapping.stream), "mapped_ptr": address(mapping.pointer)})
    });
    json!({"mappings": Value::from_iter(mappings), "double_maps": manager.double_maps()})
}
