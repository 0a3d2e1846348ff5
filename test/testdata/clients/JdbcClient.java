import java.math.BigDecimal;
import java.net.URI;
import java.sql.*;
import java.util.*;

public class JdbcClient {
    static void show(ResultSet rows) throws SQLException {
        ResultSetMetaData about = rows.getMetaData();
        while (rows.next()) {
            StringBuilder line = new StringBuilder();
            for (int i = 1; i <= about.getColumnCount(); i++) {
                if (!Set.of("cardinality", "pages").contains(about.getColumnLabel(i).toLowerCase())) line.append(about.getColumnType(i) == Types.BINARY ? Arrays.toString(rows.getBytes(i)) : rows.getString(i)).append('|');
            }
            System.out.println(line);
        }
        System.out.println("--");
    }

    public static void main(String[] args) throws Exception {
        URI url = new URI(args[0]);
        String[] login = url.getUserInfo().split(":");
        try (Connection conn = DriverManager.getConnection("jdbc:postgresql://" + url.getHost() + ":" + url.getPort() + "/hyades", login[0], login[1])) {
            DatabaseMetaData meta = conn.getMetaData();
            show(meta.getSchemas(null, "sal%"));
            show(meta.getTables(null, "public", "%", null));
            show(meta.getTables(null, "sales", "%", new String[] {"TABLE", "VIEW"}));
            for (String[] t : new String[][] {{"public", "customers"}, {"sales", "orders"}, {"public", "Mixed Case"}}) {
                show(meta.getColumns(null, t[0], t[1], "%"));
                show(meta.getPrimaryKeys(null, t[0], t[1]));
                show(meta.getImportedKeys(null, t[0], t[1]));
                show(meta.getExportedKeys(null, t[0], t[1]));
                show(meta.getIndexInfo(null, t[0], t[1], false, true));
                show(meta.getBestRowIdentifier(null, t[0], t[1], 0, true));
            }
            show(meta.getTablePrivileges(null, "sales", "orders"));
            show(meta.getFunctions(null, "public", "%"));
            show(meta.getProcedures(null, "public", "%"));
            show(meta.getUDTs(null, "public", "none", null));
            System.out.println(meta.getTypeInfo().next() + " " + meta.getCatalogs().next() + " " + meta.getSQLKeywords().contains("vacuum") + " " + meta.getMaxColumnNameLength());

            try (PreparedStatement query = conn.prepareStatement("SELECT * FROM sales.orders WHERE customer = ANY(?)")) {
                for (int i = 0; i < 7; i++) { // the driver turns to binary after five
                    query.setArray(1, conn.createArrayOf("int4", new Integer[] {1, i}));
                    show(query.executeQuery());
                }
                ResultSetMetaData about = query.getMetaData();
                for (int i = 1; i <= about.getColumnCount(); i++) {
                    System.out.println(about.getColumnName(i) + " " + about.getColumnType(i) + " " + about.getPrecision(i) + " " + about.getScale(i));
                }
            }

            conn.setAutoCommit(false);
            conn.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            System.out.println(conn.getTransactionIsolation() + " " + conn.getSchema() + " " + conn.isValid(10));
            conn.createStatement().execute("CREATE TABLE jdbc (id serial PRIMARY KEY, amount numeric(8,2), at timestamp, day date)");
            try (PreparedStatement insert = conn.prepareStatement("INSERT INTO jdbc (amount, at, day) VALUES (?, ?, ?)", Statement.RETURN_GENERATED_KEYS)) {
                for (int i = 0; i < 20; i++) {
                    insert.setBigDecimal(1, BigDecimal.valueOf(i * 1005, 3));
                    insert.setTimestamp(2, new Timestamp(i * 86400000L));
                    insert.setObject(3, i % 2 == 0 ? null : java.time.LocalDate.of(2024, 1, i), Types.DATE);
                    insert.addBatch();
                }
                System.out.println(Arrays.toString(insert.executeBatch()));
                show(insert.getGeneratedKeys());
            }
            Savepoint point = conn.setSavepoint();
            conn.createStatement().execute("DELETE FROM jdbc");
            conn.rollback(point);
            conn.commit();
            Statement pages = conn.createStatement();
            pages.setFetchSize(3);
            show(pages.executeQuery("SELECT sum(amount) OVER (ORDER BY id), {fn ucase('a')} FROM jdbc ORDER BY id"));
            pages.execute("DROP TABLE jdbc");
            conn.commit();
        }
    }
}
