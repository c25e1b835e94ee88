devreg_add_suite(parity_test SOURCES trtllm_test.cpp ge_test.cpp dnnl_test.cpp LIBRARIES host_trtllm host_ge host_dnnl)
target_compile_definitions(parity_test PRIVATE ANSWERS="${CMAKE_CURRENT_SOURCE_DIR}/answers")
set_target_properties(parity_test PROPERTIES UNITY_BUILD ON)
