devreg_add_suite(trtllm_test SOURCES trtllm_test.cpp LIBRARIES host_trtllm cuda_double
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
devreg_add_suite(ge_dnnl_test SOURCES ge_test.cpp dnnl_test.cpp LIBRARIES host_ge host_dnnl)
set_target_properties(ge_dnnl_test PROPERTIES UNITY_BUILD ON)

# Two builds of one plugin. GE's normal builds hide symbols and its test builds do not.
foreach(visibility hidden default)
  add_library(ge_plugin_${visibility} MODULE ge_plugin.cpp)
  set_target_properties(ge_plugin_${visibility} PROPERTIES CXX_VISIBILITY_PRESET ${visibility})
  target_compile_definitions(ge_plugin_${visibility} PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
  target_link_libraries(ge_plugin_${visibility} PRIVATE host_ge)
  # The C++ library's "unique" symbols would otherwise keep dlclose from unloading it.
  target_compile_options(ge_plugin_${visibility} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  add_dependencies(ge_dnnl_test ge_plugin_${visibility})
  target_compile_definitions(ge_dnnl_test PRIVATE "PLUGIN_${visibility}=\"$<TARGET_FILE:ge_plugin_${visibility}>\"")
endforeach()

add_library(dnnl_plugin MODULE dnnl_plugin.cpp)
set_target_properties(dnnl_plugin PROPERTIES CXX_STANDARD 11 CXX_VISIBILITY_PRESET hidden)
target_compile_options(dnnl_plugin PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
target_link_libraries(dnnl_plugin PRIVATE host_dnnl)
add_dependencies(ge_dnnl_test dnnl_plugin)
target_compile_definitions(ge_dnnl_test PRIVATE "PLUGIN_dnnl=\"$<TARGET_FILE:dnnl_plugin>\"")

add_executable(dnnl_without_exceptions dnnl_without_exceptions.cpp)
set_target_properties(dnnl_without_exceptions PROPERTIES CXX_STANDARD 11)
target_compile_options(dnnl_without_exceptions PRIVATE -fno-exceptions -Wundef)
target_compile_definitions(dnnl_without_exceptions PRIVATE HOST_WITHOUT_WARNINGS)
target_link_libraries(dnnl_without_exceptions PRIVATE host_dnnl)
add_test(NAME ge_dnnl_test.Dnnl.WorksAsCxx11WithoutExceptions COMMAND dnnl_without_exceptions)

# The newest TensorRT-LLM has another exception constructor, and the oldest has no PDL switch.
add_executable(trtllm_other_versions trtllm_other_versions.cpp)
set_target_properties(trtllm_other_versions PROPERTIES CXX_STANDARD 20)
target_include_directories(trtllm_other_versions BEFORE PRIVATE other_versions)
target_compile_definitions(trtllm_other_versions PRIVATE HOST_WITHOUT_ABI_NAMESPACE)
target_link_libraries(trtllm_other_versions PRIVATE host_trtllm)
add_test(NAME trtllm_test.Trtllm.AdaptsToOtherVersionsOfTheHost COMMAND trtllm_other_versions)
