// Uses what depends most on the C library: threads, thread-local errors, forks, NVRTC's process and the
// cache.
#include <devreg.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(holds) \
  if (!(holds)) fprintf(stderr, "expected %s: %s\n", #holds, devreg_last_error()), exit(1)

enum { THREADS = 8 };
static DevregVarManager* variables;

static void* get_weight(void* unused) {
  (void)unused;
  void *weight, *other_size;
  EXPECT(Om2VarManager_GetOrCreateVarAddr(variables, "weight", 6, 0, 64, &weight) == DEVREG_OK);
  EXPECT(Om2VarManager_GetOrCreateVarAddr(variables, "weight", 6, 0, 32, &other_size) != DEVREG_OK);
  EXPECT(strstr(devreg_last_error(), "weight"));
  return weight;
}

static void share_a_variable(void) {
  pthread_t threads[THREADS];
  EXPECT(Om2VarManager_Create(devreg_allocator_host(), &variables) == DEVREG_OK);
  for (int i = 0; i < THREADS; ++i) EXPECT(pthread_create(&threads[i], NULL, get_weight, NULL) == 0);
  void *const weight = get_weight(NULL), *theirs;
  for (int i = 0; i < THREADS; ++i) EXPECT(pthread_join(threads[i], &theirs) == 0 && theirs == weight);

  int status;
  const pid_t child = fork();
  if (child == 0) _exit(get_weight(NULL) != weight);
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  Om2VarManager_Destroy(variables);
}

static const char* get_kernel(void) {
  const DevregSource source = {
      .struct_size = sizeof source, .text = "__global__ void f() {}", .arch = "sm_80"};
  DevregCubinRegistryStats stats = {.struct_size = sizeof stats};
  DevregCubinRegistry* registry;
  EXPECT(CubinObjRegistry_create(NULL, &registry) == DEVREG_OK);
  EXPECT(CubinObjRegistry_insertCubinFromSource(registry, "f", 1, &source, false, NULL) == DEVREG_OK);
  EXPECT(CubinObjRegistry_getStats(registry, &stats) == DEVREG_OK && stats.cache_faults == 0);
  CubinObjRegistry_destroy(registry);
  return stats.cache_hits ? "cached" : "compiled";
}

int main(void) {
  share_a_variable();
  const char* const first = get_kernel();
  const char* const second = get_kernel();
  const bool is_here = dlopen(getenv("DEVREG_NVRTC_LIBRARY"), RTLD_LAZY | RTLD_NOLOAD);
  printf("glibc %s: %s, then %s, with NVRTC %s\n", gnu_get_libc_version(), first, second,
         is_here ? "in this process" : "in a helper");
  return 0;
}
