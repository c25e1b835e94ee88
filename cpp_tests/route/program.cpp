#include "client.h"

int main(int count, char** arguments) { enter_client(count - 1, arguments + 1); }
