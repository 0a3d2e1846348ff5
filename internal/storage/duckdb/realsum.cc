// An aggregate that adds REAL values in single precision, as PostgreSQL's sum does. DuckDB's own adds in double.
#include "aggregate.h"
#include "native.h"

extern "C" {
void duckdb_vector_ensure_validity_writable(void *vector);
void duckdb_validity_set_row_validity(uint64_t *validity, uint64_t row, bool valid);
}

namespace {
struct Sum {
	float total;
	bool any;

	void add(float value) {
		total = any ? total + value : value; // so that a lone -0 keeps its sign
		any = true;
	}

	void merge(const Sum &other) {
		if (other.any) {
			add(other.total);
		}
	}
};

void update(void *, void *chunk, Sum **sums) {
	Column<float> x(chunk, 0);
	for (uint64_t row = 0, rows = updatedRows(); row < rows; row++) {
		if (x.has(row)) {
			sums[row]->add(x.values[row]);
		}
	}
}

void finish(void *, Sum **sums, void *result, uint64_t count, uint64_t offset) {
	duckdb_vector_ensure_validity_writable(result);
	Column<float> totals(result);
	for (uint64_t i = 0; i < count; i++) {
		totals.values[offset + i] = sums[i]->total;
		duckdb_validity_set_row_validity(totals.validity, offset + i, sums[i]->any);
	}
}
} // namespace

bool hyadesRegisterRealSum(void *connection, void *real) {
	return registerAggregate(connection, "real_sum", {real}, real, callbacksOf<Sum>(update, finish));
}
