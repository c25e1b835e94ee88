#include "client.h"

void enter_client(int count, char** arguments) { run_client(count, arguments); }
