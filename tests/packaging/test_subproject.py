"""devreg built from source inside another CMake project."""

import json
import re
import shlex
import unittest
from pathlib import Path

from route_support import NVRTC, add_routed_program, is_served_from_the_cache
from support import (
    CONSUMER_OUTPUT,
    DEFAULT,
    NEWEST,
    OLDEST,
    STRICT,
    VERSION,
    Toolchain,
    consumer,
    copy_source,
    need,
    new_folder,
    repository_url,
    run,
    share_cargo_folder,
)

STRICT_CXX11 = f"-DCMAKE_CXX_FLAGS=-std=c++11 {shlex.join(STRICT)}"


def parent_project() -> Path:
    parent = consumer("add_subdirectory")
    copy_source(parent / "third_party/devreg")
    # Cargo looks for a workspace in the folders above a crate.
    (parent / "Cargo.toml").write_text("[workspace]\n")
    return parent


def cache(build: Path) -> dict[str, str]:
    text = (build / "CMakeCache.txt").read_text().replace(str(build), "BUILD")
    return dict(re.findall(r"^([\w-]+):(?!INTERNAL)\w+=(.*)$", text, re.MULTILINE))


def compile_flags(build: Path) -> list[str]:
    [only_file] = json.loads((build / "compile_commands.json").read_text())
    return shlex.split(only_file["command"])


class Subproject(unittest.TestCase):
    def add_subdirectory(self, toolchain: Toolchain) -> None:
        parent = parent_project()
        sources = set(parent.rglob("*"))
        build = toolchain.build(parent, share_cargo_folder(), STRICT_CXX11)
        self.assertEqual(run(build / "app"), CONSUMER_OUTPUT)
        self.assertEqual(set(parent.rglob("*")), sources)

    def test_add_subdirectory_with_cmake_3_20_gcc_and_make(self) -> None:
        self.add_subdirectory(OLDEST)

    def test_add_subdirectory_with_cmake_4_clang_and_ninja(self) -> None:
        self.add_subdirectory(NEWEST)

    def test_fetch_content_from_a_git_url(self) -> None:
        options = [f"-DDEVREG_URL={repository_url()}", f"-DDEVREG_TAG=v{VERSION}", share_cargo_folder()]
        # A clone's files are new to cargo, and optimising them again would prove nothing more.
        options.append("-DDEVREG_CARGO_PROFILE=command")
        project = consumer("fetch_content")
        add_routed_program(project, f'devreg_route_nvrtc(routed "{NVRTC}")')
        build = DEFAULT.build(project, *options)
        self.assertEqual(run(build / "app"), CONSUMER_OUTPUT)
        self.assertTrue(is_served_from_the_cache(build / "routed"))

    def test_adds_no_tests_and_changes_none_of_the_parents_settings(self) -> None:
        parent = parent_project()
        options = ["-DBUILD_TESTING=ON", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "--no-warn-unused-cli"]
        including = DEFAULT.configure(parent, *options)
        lists = parent / "CMakeLists.txt"
        lists.write_text(re.sub(r".*devreg.*\n", "", lists.read_text()))
        alone = DEFAULT.configure(parent, *options)

        changed = {name for name, _ in cache(including).items() ^ cache(alone).items()}
        self.assertEqual(
            [name for name in changed if not re.match("(?i)devreg_|CMAKE_INSTALL_.*DIR$", name)], []
        )
        flags = compile_flags(including)
        include = flags.index("-isystem")
        self.assertEqual(flags[:include] + flags[include + 2 :], compile_flags(alone))
        self.assertEqual([*including.rglob("CTestTestfile.cmake"), *including.rglob("CPack*")], [])

    def test_cross_compiling_without_a_rust_target_is_refused(self) -> None:
        cross = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]
        output = run("cmake", "-S", parent_project(), "-B", new_folder(), *cross, status=1)
        self.assertIn("set DEVREG_RUST_TARGET", output)

    def test_offline_with_vendored_crates(self) -> None:
        need("unshare")
        no_network = ["unshare", "--map-root-user", "--net"]
        try:
            run(*no_network, "true")
        except AssertionError:
            self.skipTest("this account may not make a network namespace")
        parent, build = parent_project(), new_folder()
        vendor = "mkdir -p .cargo && cargo vendor --locked >.cargo/config.toml"
        run("sh", "-c", vendor, cwd=parent / "third_party/devreg")

        run(*no_network, "cmake", "-S", parent, "-B", build)
        # Every crate is compiled afresh here, and optimising them would prove nothing more.
        unoptimised = ["env", "CARGO_PROFILE_RELEASE_OPT_LEVEL=0", "CARGO_PROFILE_RELEASE_LTO=off"]
        run(*no_network, *unoptimised, "cmake", "--build", build, CARGO_HOME=new_folder())
        self.assertEqual(run(build / "app"), CONSUMER_OUTPUT)
