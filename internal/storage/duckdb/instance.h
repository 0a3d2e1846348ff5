// The way from a connection of DuckDB's C API to its C++ objects, whose headers the library does not come with.
#pragma once

extern "C" {
void duckdb_connection_get_client_context(void *connection, void **context);
void duckdb_destroy_client_context(void **context);
}

namespace duckdb {
class BufferPool;
class ClientContext;

class DatabaseInstance {
public:
	static DatabaseInstance &GetDatabase(ClientContext &);
	BufferPool &GetBufferPool() const;
};
} // namespace duckdb

// The C API's client context is a struct with only a reference to the real one.
inline duckdb::ClientContext &contextOf(void *connection) {
	void *wrapper;
	duckdb_connection_get_client_context(connection, &wrapper);
	duckdb::ClientContext *context = *static_cast<duckdb::ClientContext **>(wrapper);
	duckdb_destroy_client_context(&wrapper);
	return *context;
}

inline duckdb::DatabaseInstance &instanceOf(void *connection) { return duckdb::DatabaseInstance::GetDatabase(contextOf(connection)); }
