// DuckDB's C API hands an aggregate the addresses of its states as an array with one for each row.
// But when all the rows share a state, as in OVER (), the array has only one element, and nothing says
// so. We therefore replace the API's adapter with one that first writes the addresses out in full.
//
// As in allocator.cc, the declarations below stand in for DuckDB's headers.
#include "aggregate.h"

#include <cstring>
#include <memory>
#include <new>

namespace duckdb {
class Vector;
struct AggregateInputData;
void CAPIAggregateUpdate(Vector *inputs, AggregateInputData &data, uint64_t inputCount, Vector &states, uint64_t rows);
} // namespace duckdb

extern "C" {
void *duckdb_create_aggregate_function();
void duckdb_destroy_aggregate_function(void **function);
void duckdb_aggregate_function_set_name(void *function, const char *name);
void duckdb_aggregate_function_add_parameter(void *function, void *type);
void duckdb_aggregate_function_set_return_type(void *function, void *type);
void duckdb_aggregate_function_set_functions(void *function, void *size, void *start, void *update, void *combine, void *finish);
int duckdb_register_aggregate_function(void *connection, void *function);
void duckdb_destroy_logical_type(void **type);
void *duckdb_create_vector(void *type, uint64_t capacity);
void duckdb_destroy_vector(void **vector);
void *duckdb_vector_get_column_type(void *vector);
void duckdb_vector_copy_sel(void *from, void *to, void *selection, uint64_t count, uint64_t fromOffset, uint64_t toOffset);
void *duckdb_create_selection_vector(uint64_t size);
void duckdb_destroy_selection_vector(void *selection);
uint32_t *duckdb_selection_vector_get_data_ptr(void *selection);
}

namespace {
thread_local uint64_t rowsOfUpdate;

void destroyVector(void *vector) { duckdb_destroy_vector(&vector); }

void updateEachRow(duckdb::Vector *inputs, duckdb::AggregateInputData &data, uint64_t inputCount, duckdb::Vector &states, uint64_t rows) {
	void *type = duckdb_vector_get_column_type(&states);
	std::unique_ptr<void, void (*)(void *)> flat(duckdb_create_vector(type, rows), destroyVector);
	duckdb_destroy_logical_type(&type);
	std::unique_ptr<void, void (*)(void *)> all(duckdb_create_selection_vector(rows), duckdb_destroy_selection_vector);
	if (!flat || !all) {
		throw std::bad_alloc();
	}
	uint32_t *positions = duckdb_selection_vector_get_data_ptr(all.get());
	for (uint32_t row = 0; row < rows; row++) {
		positions[row] = row;
	}
	duckdb_vector_copy_sel(&states, flat.get(), all.get(), rows, 0, 0);
	rowsOfUpdate = rows;
	duckdb::CAPIAggregateUpdate(inputs, data, inputCount, *static_cast<duckdb::Vector *>(flat.get()), rows);
}

// replaceAdapter finds the adapter's address among the first members of a duckdb::AggregateFunction.
bool replaceAdapter(void *function) {
	constexpr size_t searched = 96;
	auto *adapter = &duckdb::CAPIAggregateUpdate, *ours = &updateEachRow;
	for (size_t i = 0; i < searched; i++) {
		char *member = static_cast<char *>(function) + i * sizeof adapter;
		if (std::memcmp(member, &adapter, sizeof adapter) == 0) {
			std::memcpy(member, &ours, sizeof ours);
			return true;
		}
	}
	return false;
}
} // namespace

uint64_t updatedRows() { return rowsOfUpdate; }

bool registerAggregate(void *connection, const char *name, std::initializer_list<void *> parameters, void *result, AggregateCallbacks c) {
	void *function = duckdb_create_aggregate_function();
	duckdb_aggregate_function_set_name(function, name);
	for (void *type : parameters) {
		duckdb_aggregate_function_add_parameter(function, type);
	}
	duckdb_aggregate_function_set_return_type(function, result);
	duckdb_aggregate_function_set_functions(function, c.size, c.start, c.update, c.combine, c.finish);
	bool registered = replaceAdapter(function) && duckdb_register_aggregate_function(connection, function) == 0;
	duckdb_destroy_aggregate_function(&function);
	return registered;
}
