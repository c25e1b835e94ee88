# Builds the library and the command with cargo, and defines devreg::devreg.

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

# A project that only links the library should not have to wait for the command.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" devreg_is_top_level)
option(DEVREG_COMMAND "Build and install the devreg command" ${devreg_is_top_level})
set(DEVREG_PREBUILT_COMMAND "" CACHE FILEPATH "Use this devreg command instead of running cargo")
mark_as_advanced(DEVREG_PREBUILT_COMMAND)

if(DEVREG_COMMAND)
  if(DEVREG_PREBUILT_COMMAND)
    set(devreg_built "${DEVREG_PREBUILT_COMMAND}")
    set(devreg_build_command "")
  else()
    set(devreg_built "${PROJECT_BINARY_DIR}/cargo/command/devreg")
    set(devreg_build_command
        COMMAND "${DEVREG_CARGO}" build --bin devreg --profile command --locked --quiet
                --target-dir "${PROJECT_BINARY_DIR}/cargo" --no-default-features --features command)
  endif()
  set(devreg_program "${PROJECT_BINARY_DIR}/bin/devreg")
  add_custom_target(devreg_command ALL
    ${devreg_build_command}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${devreg_built}" "${devreg_program}"
    BYPRODUCTS "${devreg_program}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building the devreg command with cargo"
    VERBATIM)
endif()
