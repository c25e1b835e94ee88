# Builds the library with cargo and defines devreg::devreg.

find_program(DEVREG_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)
set(DEVREG_PREBUILT_LIBRARY "" CACHE FILEPATH "Use this libdevreg.so instead of running cargo")
mark_as_advanced(DEVREG_CARGO DEVREG_PREBUILT_LIBRARY)

set(devreg_soname libdevreg.so.0)
set(devreg_library "${PROJECT_BINARY_DIR}/lib/${devreg_soname}")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

if(DEVREG_PREBUILT_LIBRARY)
  set(devreg_built "${DEVREG_PREBUILT_LIBRARY}")
  set(devreg_build_command "")
else()
  set(devreg_built "${PROJECT_BINARY_DIR}/cargo/release/libdevreg.so")
  set(devreg_build_command
      COMMAND "${DEVREG_CARGO}" rustc --lib --crate-type cdylib --release --locked --quiet
              --target-dir "${PROJECT_BINARY_DIR}/cargo" --no-default-features)
  if(DEVREG_MANGLED_ALIASES)
    list(APPEND devreg_build_command --features mangled-aliases)
  endif()
endif()

# Always runs: only cargo knows whether the library is up to date.
add_custom_target(devreg_cargo ALL
  ${devreg_build_command}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${devreg_built}" "${devreg_library}"
  BYPRODUCTS "${devreg_library}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building libdevreg with cargo"
  VERBATIM)

add_library(devreg::devreg SHARED IMPORTED GLOBAL)
set_target_properties(devreg::devreg PROPERTIES
  IMPORTED_LOCATION "${devreg_library}"
  IMPORTED_SONAME ${devreg_soname}
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
add_dependencies(devreg::devreg devreg_cargo)
