import org.apache.spark.sql.SparkSession

/** The daily load in Spark SQL: one run, in a JVM that has started its session. */
object SparkDaily {
  private final val Schema = """id STRING, person STRING, time TIMESTAMP, product INT, amount DECIMAL(12, 2),
    discount DECIMAL(12, 2), device STRUCT<os: STRING, version: INT>, labels MAP<STRING, STRING>, _corrupt_record STRING"""

  private final val Visits = """
    WITH joined AS (SELECT * FROM events JOIN products USING (product) WHERE _corrupt_record IS NULL),
      ranked AS (SELECT *, row_number() OVER (PARTITION BY id ORDER BY time DESC) AS rank FROM joined),
      gaps AS (
        SELECT *, lag(time) OVER (PARTITION BY person ORDER BY time) AS previous FROM ranked WHERE rank = 1)
    SELECT id, person, time, CAST(time AS DATE) AS date, category, amount, discount, device, labels,
      sum(CASE WHEN time - previous <= INTERVAL 30 MINUTES THEN 0 ELSE 1 END)
        OVER (PARTITION BY person ORDER BY time) AS session
    FROM gaps
    ORDER BY date, time"""

  def main(args: Array[String]): Unit = {
    val Array(_, data, out) = args
    val conf = Harness
      .conf()
      .set("spark.sql.shuffle.partitions", (4 * Harness.threads).toString)
      .set("spark.sql.session.timeZone", "UTC")
      .set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
      .set("spark.sql.warehouse.dir", s"$out/warehouse")
    val spark = SparkSession.builder().config(conf).getOrCreate()
    try {
      spark.sessionState // Initialises the SQL layer before the clock starts.
      val start = System.nanoTime()
      val events = spark.read.schema(Schema).json(s"$data/events/*").cache()
      events.select("_corrupt_record").where("_corrupt_record IS NOT NULL").write.text(s"$out/bad")
      events.createTempView("events")
      val products = spark.read.schema("product INT, category STRING").option("header", true)
      products.csv(s"$data/products.csv").createTempView("products")
      spark.sql(Visits).write.partitionBy("date").parquet(s"$out/visits")
      println("digest written")
      println(s"seconds ${(System.nanoTime() - start) / 1e9}")
    } finally spark.stop()
  }
}
