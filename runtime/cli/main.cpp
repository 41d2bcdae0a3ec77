#include "runtime/cli/oderun.h"

int main(int argc, char** argv) { return odec::run_oderun(argc, argv); }
