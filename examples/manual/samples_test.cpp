#include "runtime/om2/om2_var_manager.h"
#include "support/testing.h"

extern "C" DevregStatus open_blob(const void* blob, size_t blob_size);

TEST(Manual, TheCConventions) {
  EXPECT_EQ(open_blob("\0\0\0\0", 4), DEVREG_OK);
  EXPECT_EQ(open_blob("\1\0\0\0", 4), DEVREG_BAD_DATA);
}

TEST(Manual, Ranges) {
  char buffer[4096] = {};
  int owner = 0;

  devreg::mcast::register_range(buffer, sizeof buffer, &owner);
  devreg::mcast::Location view = devreg::mcast::find_range(buffer + 64);  // {&owner, 64}
  unregisterMcastDevMemBuffer(&owner);

  EXPECT_EQ(view.owner, &owner);
  EXPECT_EQ(view.offset, 64u);
}

TEST(Manual, LeasesAndLoadingOnce) {
  const uint64_t session = 3;
  const auto read_weight = [](void* to, size_t size) { std::memset(to, 7, size); };

  devreg::Lease lease(session);  // one for each model
  devreg::VarManager variables = devreg::pool::manager(session);
  void* weight = variables.get_or_load("conv1.weight", /*device_id=*/0, 4096, read_weight);

  EXPECT_EQ(static_cast<char*>(weight)[4095], 7);
}

TEST(Manual, Insight) {
  std::ostringstream out;
  devreg::VarManager variables;
  variables.get_or_create("w", 0, 64);

  devreg::Logger logger([&](const char* warning) { out << warning << "\n"; });
  variables.list(
      [&](const DevregVarEntry& entry) { out << entry.size << " bytes at " << entry.addr << "\n"; });
  out << "peak on device 0: " << variables.stats(0).peak_bytes << "\n" << devreg::dump_state();

  EXPECT_TRUE(support::mentions(out.str(), {"64 bytes at 0x", "peak on device 0: 64", "\"key\": \"w\""}));
}

TEST(Manual, GesLoaderLoadsAFileThatWasMissingTheFirstTime) {
  struct Item {
    size_t size;
  } const item{1}, * const const_item = &item;
  struct Context {
    bool has_file;
  } ctx{false};
  void* written = nullptr;
  const auto LoadIndividualConstToAddr = [&](const Item&, const Context& context, void* to) {
    if (context.has_file) written = to;
    return context.has_file ? ge::SUCCESS : ge::FAILED;
  };
  const gert::Om2VarManagerPtr var_manager = std::make_shared<gert::Om2VarManager>();
  const std::string key = "weight:0";
  const int32_t device_id = 0;
  void* const_addr = nullptr;

  const auto worker = [&] {
    const auto load = [&](void* to) { return LoadIndividualConstToAddr(*const_item, ctx, to); };
    return var_manager->GetOrLoadVarAddr(key, static_cast<uint32_t>(device_id), const_item->size, load,
                                         const_addr);
  };

  EXPECT_EQ(worker(), ge::FAILED);
  ctx.has_file = true;
  ASSERT_EQ(worker(), ge::SUCCESS);
  EXPECT_NE(written, nullptr);
  EXPECT_EQ(written, const_addr);
}

TEST(Manual, TheCompiler) {
  devreg::Source source("#include <config.h>\n__global__ void fill(int* out) { *out = HEAD_SIZE * GROUP; }",
                        "sm_90a");
  source.headers["config.h"] = "#define HEAD_SIZE 128";
  source.options = {"-DGROUP=4"};

  devreg::CubinRegistry registry;
  registry.insert_source("fill", source);

  EXPECT_EQ(registry.find("fill")->image().str().substr(1, 3), "ELF");
}
