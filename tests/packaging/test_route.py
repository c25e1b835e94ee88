"""devreg_route_nvrtc as projects call it. cpp_tests/route compares what it serves with NVRTC."""

import unittest
from pathlib import Path

from route_support import NVRTC, add_routed_program, is_served_from_the_cache
from support import DEFAULT, consumer, moved_prefix


class Route(unittest.TestCase):
    def build(self, linking: str) -> Path:
        project = consumer("find_package")
        (project / "empty.cpp").touch()
        add_routed_program(project, linking)
        return DEFAULT.build(project, f"-DCMAKE_PREFIX_PATH={moved_prefix()}") / "routed"

    def test_two_routed_archives_link_whole_into_one_program(self) -> None:
        program = self.build(f"""
            foreach(name first second)
              add_library(${{name}} STATIC empty.cpp)
              devreg_route_nvrtc(${{name}} "{NVRTC}")
            endforeach()
            target_link_libraries(routed PRIVATE -Wl,--whole-archive first second -Wl,--no-whole-archive)""")
        self.assertTrue(is_served_from_the_cache(program))

    def test_a_library_that_is_only_named_after_nvrtc_is_not_taken_for_a_static_one(self) -> None:
        program = self.build(f"""
            add_library(my_nvrtc_static_utils INTERFACE)
            devreg_route_nvrtc(routed "{NVRTC}" my_nvrtc_static_utils)""")
        self.assertTrue(is_served_from_the_cache(program))

    def test_a_keyword_of_target_link_libraries_is_refused(self) -> None:
        with self.assertRaisesRegex(AssertionError, "leave out PRIVATE"):
            self.build(f'devreg_route_nvrtc(routed PRIVATE "{NVRTC}")')
