"""The tarball, the Debian package and `cargo install`."""

import functools
import os
import shlex
import subprocess
import unittest
from pathlib import Path

from support import (
    CONSUMER_OUTPUT,
    CONSUMERS,
    DEFAULT,
    VERSION,
    build_devreg,
    cargo_folder,
    consumer,
    copy_source,
    host_tree,
    need,
    new_folder,
    repository_url,
    run,
)


@functools.cache
def build() -> Path:
    return build_devreg(DEFAULT, copy_source(new_folder()))


def package(generator: str, pattern: str) -> Path:
    run("cpack", "-G", generator, cwd=build())
    [file] = build().glob(pattern)
    return file


class Packages(unittest.TestCase):
    def use_command(self, prefix: Path) -> None:
        self.assertEqual(run(prefix / "bin/devreg", "--version"), f"devreg {VERSION}\n")
        empty_registry = new_folder() / "blob"
        empty_registry.write_bytes(bytes(4))
        run(prefix / "bin/devreg", "verify", empty_registry)

    def use_package(self, prefix: Path, *options: str) -> None:
        self.assertEqual(run(DEFAULT.build(consumer("find_package"), *options) / "app"), CONSUMER_OUTPUT)
        self.use_command(prefix)
        self.assertIn(
            "swapped",
            run(prefix / "bin/devreg-swap", "apply", "--force", "memory_map_manager.hpp", host_tree("dnnl")),
        )
        self.assertIn("Apache License", (prefix / "share/doc/devreg/LICENSE").read_text())
        self.assertIn("cudarc", (prefix / "share/doc/devreg/THIRD-PARTY-LICENSES").read_text())

    def test_tarball(self) -> None:
        folder = new_folder()
        run("tar", "-xf", package("TGZ", f"devreg-{VERSION}-*.tar.gz"), cwd=folder)
        [prefix] = folder.iterdir()
        self.use_package(prefix, f"-DCMAKE_PREFIX_PATH={prefix}")

    def test_deb_is_installed_used_and_removed(self) -> None:
        need("dpkg", "dpkg-shlibdeps", "file", "pkg-config")
        if os.geteuid() != 0:
            self.skipTest("only root can install a .deb")
        if subprocess.run(["dpkg", "--status", "devreg"], capture_output=True).returncode == 0:
            self.skipTest("a devreg package is installed already, and the test would remove it")
        deb, app = package("DEB", f"devreg_{VERSION}_*.deb"), new_folder() / "app"
        self.assertRegex(run("dpkg-deb", "--field", deb, "Version", "Depends"), rf"{VERSION}\n.*libc6 \(>= ")
        try:
            run("dpkg", "--install", deb)
            self.use_package(Path("/usr"))
            flags = shlex.split(run("pkg-config", "--cflags", "--libs", "devreg"))
            run("cc", CONSUMERS / "main.c", *flags, "-o", app)
            self.assertEqual(run(app), CONSUMER_OUTPUT)
        finally:
            run("dpkg", "--purge", "devreg")
        self.assertIn("libdevreg.so.0", run(app, status=127))

    def test_cargo_install_from_a_git_url(self) -> None:
        prefix = new_folder()
        install = [
            "cargo",
            "install",
            "--locked",
            "--profile",
            "command",
            "--git",
            repository_url(),
            "devreg",
        ]
        run(*install, CARGO_INSTALL_ROOT=prefix, CARGO_TARGET_DIR=cargo_folder())
        self.use_command(prefix)
