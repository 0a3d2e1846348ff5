#include "zones.h"

namespace duckdb {
namespace datetime {
struct TZData;
const TZData &GetTZData();
} // namespace datetime
} // namespace duckdb

// The tables are on the heap, and last as long as the process.
hyadesZoneTables *hyadesEngineZones(void) {
	return reinterpret_cast<hyadesZoneTables *>(const_cast<duckdb::datetime::TZData *>(&duckdb::datetime::GetTZData()));
}
