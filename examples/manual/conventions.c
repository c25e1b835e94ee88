#include <devreg.h>
#include <stdio.h>

DevregStatus open_blob(const void* blob, size_t blob_size) {
  DevregCubinRegistryOptions options = {.struct_size = sizeof options};
  options.flags = DEVREG_REGISTRY_SERIAL_COMPILES;

  DevregCubinRegistry* registry;
  DevregStatus status = CubinObjRegistry_deserialize(blob, blob_size, &options, &registry);
  if (status != DEVREG_OK) fprintf(stderr, "%s\n", devreg_last_error());
  CubinObjRegistry_destroy(registry);
  return status;
}
