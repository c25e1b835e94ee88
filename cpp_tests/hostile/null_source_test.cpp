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
