"""Huawei GE. Its package lists each file twice, and finds libraries through LD_LIBRARY_PATH alone."""

from pathlib import Path

from ..host import BuildEdit, Host, Place, Replacement
from ..output import Refusal

OM2 = "runtime/om2"
HEADER = f"{OM2}/om2_var_manager.h"
LOADER_TEST = "ut_libge_distinct_load_utest"


def link(target: str) -> str:
    # Not target_link_libraries: GE uses both of its signatures, and one target cannot mix them.
    return f"FIND_DEVREG\nset_property(TARGET {target} APPEND PROPERTY LINK_LIBRARIES devreg::devreg)\n"


INSTALL = """\
FIND_DEVREG
install(FILES $<TARGET_FILE:devreg::devreg> DESTINATION ${ARCH_LINUX_PATH}/lib64 COMPONENT ge-executor)
"""

PRODUCT_EDITS = (
    BuildEdit(f"{OM2}/CMakeLists.txt", Place.END, "add_library(om2_executor", link("om2_executor")),
    BuildEdit("cmake/package.cmake", Place.AFTER, "install_public_packages(ge-executor)", INSTALL),
    BuildEdit(
        "scripts/package/module/ascend/GeExecutorSo.xml",
        Place.AFTER,
        '"libom2_executor.so"',
        '<file value="libdevreg.so.0" file_type="shared"/>\n',
    ),
)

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


def successor_is_edited(tree: Path, keep_mcast: bool) -> None:
    source = tree / OM2 / "om2_rt_var_manager.cc"
    if not source.is_file() or b'"om2_var_manager.h"' not in source.read_bytes():
        raise Refusal(
            "this GE has Om2RTVarManager, which also converts formats, so no header can replace it. "
            "Make the edit in the manual's hosts/ge.md, then apply again."
        )


GE_SUCCESSOR = Host(
    name="GE 9.2.0-beta.2 or later",
    landmark=f"{OM2}/om2_rt_var_manager.h",
    replacements=(Replacement(HEADER, by="ge/om2_var_manager.h", new=True),),
    build_edits=PRODUCT_EDITS,
    precondition=successor_is_edited,
)
