# Builds libdevreg-trtllm.so, and defines devreg::trtllm.
# It is three jumps into libdevreg, so it links no C library and runs wherever libdevreg does. A custom command
# builds it, since it must be for the platform that cargo builds for, and take none of a parent project's flags.

if(DEVREG_GLIBC)
  devreg_zigbuild(devreg_compiler)
  string(REPLACE "-unknown-" "-" devreg_zig_target "${DEVREG_RUST_TARGET}.${DEVREG_GLIBC}")
  list(APPEND devreg_compiler zig cc -- -target ${devreg_zig_target})
else()
  separate_arguments(devreg_compiler UNIX_COMMAND "${CMAKE_CXX_COMPILER_ARG1}") # as in CXX="ccache g++"
  list(PREPEND devreg_compiler "${CMAKE_CXX_COMPILER}")
endif()

set(devreg_trtllm_soname libdevreg-trtllm.so)
set(devreg_trtllm_library "${PROJECT_BINARY_DIR}/lib/${devreg_trtllm_soname}")
add_custom_command(OUTPUT "${devreg_trtllm_library}"
  COMMAND ${devreg_compiler} -O2 -g0 -fPIC -fno-exceptions -shared -nostdlib -Iinclude src/ffi/trtllm_names.cpp
          "${devreg_library}" -Wl,-soname,${devreg_trtllm_soname} "-Wl,-rpath,$ORIGIN" -o "${devreg_trtllm_library}"
  DEPENDS devreg_cargo src/ffi/trtllm_names.cpp
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  VERBATIM)
add_custom_target(devreg_trtllm ALL DEPENDS "${devreg_trtllm_library}")

add_library(devreg::trtllm SHARED IMPORTED GLOBAL)
set_target_properties(devreg::trtllm PROPERTIES
  IMPORTED_LOCATION "${devreg_trtllm_library}"
  IMPORTED_SONAME ${devreg_trtllm_soname}
  IMPORTED_LINK_DEPENDENT_LIBRARIES devreg::devreg)
add_dependencies(devreg::trtllm devreg_trtllm)
