if(TARGET devreg_command)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME images.AreReadAsCuobjdumpReadsThem
           COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/matrix.py" "${devreg_program}" "${DEVREG_DEPS}")
  set_tests_properties(images.AreReadAsCuobjdumpReadsThem PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
