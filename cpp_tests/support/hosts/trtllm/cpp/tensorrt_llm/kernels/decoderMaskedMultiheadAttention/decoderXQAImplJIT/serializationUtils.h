#pragma once
// The swapped headers include this file for their callers, and use nothing from it.
