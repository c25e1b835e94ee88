"""Huawei GE. Its package lists each file twice, and finds libraries through LD_LIBRARY_PATH alone."""

from __future__ import annotations

from pathlib import Path

from ..host import BuildEdit, Host, Place, Replacement

OM2 = "runtime/om2"
HEADER = f"{OM2}/om2_var_manager.h"
LOADER_TEST = "ut_libge_distinct_load_utest"


def link(target: str) -> str:
    # Not target_link_libraries: GE uses both of its signatures, and one target cannot mix them.
    return f"FIND_DEVREG\nset_property(TARGET {target} APPEND PROPERTY LINK_LIBRARIES devreg::devreg)\n"


INSTALL = """\
FIND_DEVREG
install(FILES $<TARGET_FILE:devreg::devreg> DESTINATION ${ARCH_LINUX_PATH}/lib64 COMPONENT ge-executor)
get_target_property(devreg_licenses devreg::devreg DEVREG_LICENSES)
install(FILES "${devreg_licenses}" DESTINATION ${ARCH_LINUX_PATH}/lib64 COMPONENT ge-executor RENAME devreg-LICENSES)
"""

PRODUCT_EDITS = (
    BuildEdit(f"{OM2}/CMakeLists.txt", Place.END, "add_library(om2_executor", link("om2_executor")),
    BuildEdit("cmake/package.cmake", Place.AFTER, "install_public_packages(ge-executor)", INSTALL),
    BuildEdit(
        "scripts/package/module/ascend/GeExecutorSo.xml",
        Place.AFTER,
        '"libom2_executor.so"',
        '<file value="libdevreg.so.0" file_type="shared"/>\n<file value="devreg-LICENSES"/>\n',
    ),
)


def edited_by_hand(tree: Path) -> list[Path]:
    """The files of an undone tree in which the user's own edit still calls devreg."""
    signs = [b"<devreg/", b"GetOrLoadVarAddr"]
    if not (tree / HEADER).exists():
        signs.append(b'"om2_var_manager.h"')
    return [
        file for file in sorted((tree / OM2).glob("*.cc")) if any(sign in file.read_bytes() for sign in signs)
    ]


GE = Host(
    name="GE",
    landmark=HEADER,
    replacements=(Replacement(HEADER, by="ge/om2_var_manager.h"), Replacement(f"{OM2}/om2_var_manager.cc")),
    build_edits=(
        *PRODUCT_EDITS,
        BuildEdit(
            "tests/ge/ut/ge/CMakeLists.txt", Place.END, f"add_executable({LOADER_TEST}", link(LOADER_TEST)
        ),
    ),
    needs=(f"{OM2}/om2_malloc_helper.h",),
)


# Its Om2RTVarManager also converts formats, so no header can replace that class.
GE_SUCCESSOR = Host(
    name="GE 9.2.0-beta.2 or later",
    landmark=f"{OM2}/om2_rt_var_manager.h",
    replacements=(),
    build_edits=PRODUCT_EDITS,
    next_step="In this GE, nothing calls devreg until you edit the loader as the manual's hosts/ge.md shows.",
)
