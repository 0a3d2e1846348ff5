// How an aggregate written in C++ joins the engine. Pointers are the handles of DuckDB's C API.
#pragma once

#include <cstdint>
#include <initializer_list>

// From duckdb.h, which the bindings keep to themselves.
extern "C" {
void *duckdb_data_chunk_get_vector(void *chunk, uint64_t column);
void *duckdb_vector_get_data(void *vector);
uint64_t *duckdb_vector_get_validity(void *vector);
}

// Column reads one flat vector.
template <class T>
struct Column {
	T *values;
	uint64_t *validity;

	explicit Column(void *vector) : values(static_cast<T *>(duckdb_vector_get_data(vector))), validity(duckdb_vector_get_validity(vector)) {}
	Column(void *chunk, uint64_t column) : Column(duckdb_data_chunk_get_vector(chunk, column)) {}

	bool has(uint64_t row) const { return !validity || (validity[row / 64] >> (row % 64) & 1); }
};

// updatedRows returns the rows of the update that this thread is making. The API's chunk does not reliably know them.
uint64_t updatedRows();

struct AggregateCallbacks {
	void *size, *start, *update, *combine, *finish;
};

bool registerAggregate(void *connection, const char *name, std::initializer_list<void *> parameters, void *result, AggregateCallbacks);

// callbacksOf describes an aggregate whose State is plain data that starts as zeros, and has a method merge.
template <class State>
AggregateCallbacks callbacksOf(void (*update)(void *info, void *chunk, State **states),
                               void (*finish)(void *info, State **states, void *result, uint64_t count, uint64_t offset)) {
	auto size = +[](void *) -> uint64_t { return sizeof(State); };
	auto start = +[](void *, State *state) { *state = {}; };
	auto combine = +[](void *, State **from, State **into, uint64_t count) {
		for (uint64_t i = 0; i < count; i++) {
			into[i]->merge(*from[i]);
		}
	};
	return {reinterpret_cast<void *>(size), reinterpret_cast<void *>(start), reinterpret_cast<void *>(update),
	        reinterpret_cast<void *>(combine), reinterpret_cast<void *>(finish)};
}
