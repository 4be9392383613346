import org.apache.spark.SparkContext

/** The jobs of `benchmarks/src/uneven.rs`, operator for operator. */
object SparkUneven {
  private final val Rows = 3000000L
  private final val Partitions = 32

  def main(args: Array[String]): Unit = {
    val Array(workload, _, out) = args
    val sc = new SparkContext(Harness.conf())
    try Harness.report(sc, out) {
      Seq(workload match {
        case "uneven/even-join"     => join(sc, 0)
        case "uneven/hot-join"      => join(sc, 7)
        case "uneven/even-reduce"   => reduce(sc, Partitions)
        case "uneven/single-reduce" => reduce(sc, 1)
      })
    } finally sc.stop()
  }

  private def join(sc: SparkContext, hotTenths: Int): Long = {
    val facts = sc.range(0, Rows, 1, Partitions).map(n => (if (n % 10 < hotTenths) 0L else n, n))
    val table = sc.range(0, Rows, 1, Partitions).map(n => (n, n % 7))
    facts.join(table).map { case (_, (n, code)) => compute(n + code) }.fold(0L)(_ + _)
  }

  private def reduce(sc: SparkContext, partitions: Int): Long = {
    val pairs = sc.range(0, 2 * Rows, 1, partitions).map(n => (n / 2, n))
    pairs.reduceByKey(_ + _).map { case (_, sum) => compute(sum) }.fold(0L)(_ + _)
  }

  private def compute(seed: Long): Long = {
    var n = seed
    var steps = 0
    while (steps < 500) {
      n = (n ^ (n >> 29)) * 6364136223846793005L + 1
      steps += 1
    }
    n & 0xffff
  }
}
