"""How a binary shows that it holds an original, or that it calls devreg."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterator

from .binary import TRTLLM_SONAME, Binary
from .host import Part

MCAST_FUNCTION = r"tensorrt_llm::(\w+::)?common::(register|unregister|find)McastDevMemBuffer\("
MCAST_CALL = f" U {MCAST_FUNCTION}"
SHARED_OWNER = r"common::registerMcastDevMemBuffer\(.*shared_ptr"
DEVREG_FUNCTION = (
    r"((CubinObj(Registry)?|Om2VarManager(Pool)?|memory_map_manager|devreg)_"
    r"|(register|unregister|find)McastDevMemBuffer\b)"
)


@dataclass(frozen=True)
class Original:
    name: str
    # A pattern over `nm --demangle`.
    symbol: str | None = None
    # Constants from its error paths, which survive stripping and inlining.
    constants: tuple[bytes, ...] = ()
    # The host keeps it, unless the swap had this part.
    part: Part = Part.REGISTRIES


# No pattern matches a swapped class or function, since those are in the namespace devreg_compat.
ORIGINALS = (
    Original(
        "om2_var_manager", r"gert::Om2VarManager(Pool)?\b", (b"[OM2][Alloc][Var]", b"[OM2][Check][Var]")
    ),
    Original("cubinObj", r" [TU] tensorrt_llm::(\w+::)?kernels::jit::CubinObj::", (b"cubinObj.cpp\0",)),
    Original("cubinObjRegistry", constants=(b"cubinObjRegistry.h\0",)),
    Original("memory_map_manager", r"dnnl::impl::memory_map_manager_t<.*>::entry_t"),
    Original("mcastDevMemUtils", f" [Tt] {MCAST_FUNCTION}", part=Part.MCAST_REGISTRY),
    Original(
        "mcastDeviceMemory",
        r" [TU] tensorrt_llm::runtime::McastDeviceMemory::",
        (b"mcastDeviceMemory.cpp\0",),
        part=Part.MCAST_MEMORY,
    ),
)


def calls_devreg(binary: Binary) -> bool:
    return bool(
        re.search(f" U {DEVREG_FUNCTION}", binary.symbols)
        or (TRTLLM_SONAME in binary.devreg_libraries and re.search(MCAST_CALL, binary.symbols))
    )


def trace_of(original: Original, binary: Binary) -> str | None:
    found = re.search(original.symbol, binary.symbols) if original.symbol else None
    if found:
        start = binary.symbols.rfind("\n", 0, found.start()) + 1
        return binary.symbols[start : start + 220].partition("\n")[0][19:]
    for constant in original.constants:
        if binary.has_constant(constant):
            return "the text " + constant.rstrip(b"\0").decode()
    return None


def faults(binary: Binary, parts: Part) -> Iterator[str]:
    keep_mcast = not parts & Part.MCAST_REGISTRY
    forwards = TRTLLM_SONAME in binary.devreg_libraries
    if (forwards or not keep_mcast) and re.search(SHARED_OWNER, binary.symbols):
        yield f"passes multicast owners as shared_ptr; {TRTLLM_SONAME} would corrupt its memory"
    elif binary.devreg_libraries and not (forwards or keep_mcast) and re.search(MCAST_CALL, binary.symbols):
        yield f"calls the multicast functions by their C++ names; swap and build again, or link {TRTLLM_SONAME}"
    for original in ORIGINALS:
        trace = trace_of(original, binary) if original.part & parts else None
        if trace:
            yield f"uses the original {original.name}: {trace}"
    # oneDNN's original has no constants, but the names of its callers' classes stay, for RTTI.
    if binary.is_stripped and not calls_devreg(binary) and binary.has_constant(b"usm_memory_storage_tE\0"):
        yield "uses the original memory_map_manager: it has oneDNN's USM storage, and does not call devreg"
