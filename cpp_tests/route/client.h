#pragma once

// Uses NVRTC as the first argument says, with the others as options, and prints all that it can observe.
void run_client(int count, char** arguments);

// What the libraries export.
extern "C" void enter_client(int count, char** arguments);
