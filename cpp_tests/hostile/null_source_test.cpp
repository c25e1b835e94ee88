#include "null_sweep.h"

namespace hostile {

static DevregSource some_source() {
  static const DevregHeader header{"name", "text"};
  static const char* const option = "-DNAME";
  return {sizeof(DevregSource), "text", "sm_90", nullptr, &header, 1, &option, 1, &option, 1};
}

void NullArguments::sweep_source() {
  devreg::CubinRegistry registry;
  registry.insert(key, devreg::Cubin("image"));
  const DevregSource source = some_source();  // never compiled, since the key has a cubin
  devreg::Bytes log;
  SWEEP(CubinObjRegistry_insertCubinFromSource, registry.handle(), key, size_t{3}, &source, false,
        Optional{log.out()});
}

void NullArguments::sweep_route() {
  void* const program = any;
  const char* symbol;
  int result;
  const auto compile = +[](void*, int, const char* const*) { return 0; };
  const auto version = +[](int*, int*) { return 0; };
  // A bad argument leaves the program to NVRTC, so these calls compile nothing.
  SWEEP(devreg_route_create, program, key, Optional{key}, 1, &key, &key);
  devreg_route_create(program, key, key, 0, nullptr, nullptr);
  SWEEP(devreg_route_add_name_expression, program, key, &result);
  SWEEP(devreg_route_compile, program, 1, &key, compile, version, Optional{key}, &result);
  SWEEP(devreg_route_get_lowered_name, program, key, &symbol, &result);
  SWEEP(devreg_route_get_output, program, DEVREG_NVRTC_LOG, Optional<char*>{nullptr});
  SWEEP(devreg_route_hand_over, program);
  SWEEP(devreg_route_destroy, Optional{program});
  devreg_route_destroy(program);
}

TEST_F(NullArguments, ARequiredPointerInsideASourceIsRefusedToo) {
  const devreg::CubinRegistry registry;
  const auto insert = [&](const DevregSource* source) {
    return CubinObjRegistry_insertCubinFromSource(registry.handle(), "key", 3, source, false, nullptr);
  };
  DevregSource source = some_source();
  expect_required(source, insert, &DevregSource::text, &DevregSource::arch, &DevregSource::headers,
                  &DevregSource::options, &DevregSource::kernel_names);
  expect_required(
      *source.headers, [&](auto* header) { return source.headers = header, insert(&source); },
      &DevregHeader::name, &DevregHeader::text);
  const char* const no_option = nullptr;
  source = some_source();
  source.options = &no_option;
  EXPECT_TRUE(failed(insert(&source), DEVREG_INVALID_ARGUMENT, {"is null"}));
}

}  // namespace hostile
