#include <devreg.h>
#include <stdio.h>

int main(void) {
  if (devreg_version() < DEVREG_VERSION) {
    fputs("libdevreg is older than devreg.h\n", stderr);
    return 1;
  }
  char buffer[64] = {0}, owner[] = "found";
  registerMcastDevMemBuffer(buffer, owner);
  printf("%s, header %d, library %u\n", (char*)findMcastDevMemBuffer(buffer), DEVREG_VERSION,
         devreg_version());
  return 0;
}
