// What the engine's Go code needs in C or C++. Pointers are the handles of DuckDB's C API.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// allocator.cc
bool hyadesMeterAllocators(void *connection);
void hyadesChargePool(void *connection, int64_t headroom);
void hyadesSparePool(void *connection);
void hyadesRefuseBlocks(uint64_t size);
bool hyadesAllowBlocks(void);

// overdraft.cc
bool hyadesAllowOverdraft(void *connection);

// realsum.cc
bool hyadesRegisterRealSum(void *connection, void *real);

// moments.cc
bool hyadesRegisterMoments(void *connection, void *number, void *numbers);

// function.cc
uint64_t hyadesConnectionID(void *connection);
void hyadesRememberCaller(void *function);
uint64_t hyadesCaller(void *info);
bool hyadesAssignString(void *vector, uint64_t row, const char *text, uint64_t length);

#ifdef __cplusplus
}
#endif
