//! Everything that the registries hold, as the JSON that `docs/formats.md` specifies.
//!
//! Members are in alphabetical order.

use std::io::{self, Write};
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::error::{Hex, Result, error};
use crate::multicast;
use crate::registry::{cubin, mapping, pointers, var};
use crate::sync::StoredKey;

const FORMAT: u32 = 1;

pub fn json() -> Result<Vec<u8>> {
    let mut text = FallibleBuffer(Vec::new());
    let written = serde_json::to_writer_pretty(&mut text, &State::read()?).map_err(io::Error::from);
    written.and_then(|()| text.write_all(b"\n")).map_err(|_| error!(OutOfMemory, "out of host memory"))?;
    Ok(text.0)
}

/// Gives an error where a `Vec` would abort the host.
struct FallibleBuffer(Vec<u8>);

impl Write for FallibleBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A long list, whose items become JSON one at a time, since a `Value` takes many times an item's memory.
struct List<T>(Vec<T>, fn(&T) -> Value);

impl<T> Serialize for List<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(self.1))
    }
}

/// A string, since many JSON readers round integers above 2^53.
fn address(address: usize) -> String {
    format!("{address:#x}")
}

fn name(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| json!({ "hex": Hex(bytes).to_string() }), Value::from)
}

fn devices(ledger: &var::Ledger) -> Result<Value> {
    let device = |(id, usage): (u32, var::MemoryUsage)| {
        json!({
            "allocations": usage.allocations,
            "device_id": id,
            "failed_frees": usage.failed_frees,
            "held_bytes": usage.held_bytes,
            "live_bytes": usage.live_bytes,
            "peak_bytes": usage.peak_bytes,
        })
    };
    Ok(ledger.all()?.into_iter().map(device).collect())
}

#[derive(Serialize)]
struct State {
    allocators: Value,
    cubin_registries: Vec<CubinRegistry>,
    format: u32,
    map_managers: Vec<MapManager>,
    mcast: List<pointers::Range>,
    multicast_buffers: List<Arc<multicast::BufferStatus>>,
    sessions: List<(u64, usize)>,
    var_managers: Vec<VarManager>,
    version: &'static str,
}

impl State {
    fn read() -> Result<Self> {
        let allocator = |family: &Arc<var::Family>| {
            Ok(json!({ "devices": devices(&family.ledger)?, "name": name(&family.name) }))
        };
        Ok(Self {
            allocators: var::Family::all().iter().map(allocator).collect::<Result<_>>()?,
            cubin_registries: cubin::registries()
                .iter()
                .map(|table| CubinRegistry::read(table))
                .collect::<Result<_>>()?,
            format: FORMAT,
            map_managers: mapping::managers()
                .iter()
                .map(|table| MapManager::read(&**table))
                .collect::<Result<_>>()?,
            mcast: List(
                pointers::REGISTRY.entries()?,
                |range| json!({ "owner": address(range.owner), "pointer": address(range.start), "size": range.size }),
            ),
            multicast_buffers: List(multicast::Buffer::all(), |buffer| {
                json!({
                    "address": address(buffer.address),
                    "device_id": buffer.request.device,
                    "group_size": buffer.request.group_size,
                    "live_bytes": buffer.live_bytes(),
                    "rank": buffer.request.rank,
                    "size": buffer.request.size,
                })
            }),
            sessions: List(
                var::pool::sessions(),
                |(id, leases)| json!({ "id": id.to_string(), "leases": leases }),
            ),
            var_managers: var::tables().iter().map(|table| VarManager::read(table)).collect::<Result<_>>()?,
            version: env!("CARGO_PKG_VERSION"),
        })
    }
}

#[derive(Serialize)]
struct CubinRegistry {
    cache_faults: u64,
    cache_hits: u64,
    cache_misses: u64,
    compile_seconds: f64,
    compiles: u64,
    entries: List<cubin::CubinInfo>,
    failed_compiles: u64,
}

impl CubinRegistry {
    fn read(registry: &cubin::CubinTable) -> Result<Self> {
        let stats = registry.stats()?;
        Ok(Self {
            cache_faults: stats.cache.faults,
            cache_hits: stats.cache.hits,
            cache_misses: stats.cache.misses.iter().sum(),
            compile_seconds: stats.compile_time.as_secs_f64(),
            compiles: stats.compiles,
            entries: List(
                registry.summary()?,
                |cubin| json!({ "initialized": cubin.initialized, "key": Hex(&cubin.key).to_string(), "size": cubin.image_size }),
            ),
            failed_compiles: stats.failed_compiles,
        })
    }
}

#[derive(Serialize)]
struct VarManager {
    allocator: Value,
    devices: Value,
    session: Option<String>,
    variables: List<(StoredKey, var::VariableInfo)>,
}

impl VarManager {
    fn read(manager: &var::VariableTable) -> Result<Self> {
        Ok(Self {
            allocator: name(&manager.family.name),
            devices: devices(&manager.ledger)?,
            session: manager.session.map(|id| id.to_string()),
            variables: List(manager.variables()?, |(key, variable)| {
                json!({
                    "address": address(variable.address),
                    "adopted": variable.adopted,
                    "device_id": variable.device,
                    "key": name(key),
                    "loaded": variable.loaded,
                    "size": variable.size,
                })
            }),
        })
    }
}

#[derive(Serialize)]
struct MapManager {
    double_maps: u64,
    mappings: List<mapping::Mapping>,
}

impl MapManager {
    fn read(manager: &dyn mapping::Inspect) -> Result<Self> {
        let mappings = List(manager.mappings()?, |mapping| {
            json!({
                "mapped_ptr": address(mapping.pointer),
                "storage": address(mapping.storage),
                "stream": address(mapping.stream),
            })
        });
        Ok(Self { double_maps: manager.stats()?.double_maps, mappings })
    }
}
