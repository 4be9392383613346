import java.io.File
import java.util.Locale

import org.apache.hadoop.fs.FileUtil
import org.apache.spark.{SparkConf, SparkContext}

/** How the peers on Spark are set up and timed. */
object Harness {
  val threads: Int = sys.env.getOrElse("YARDSTICK_THREADS", "2").toInt

  def conf(): SparkConf = new SparkConf()
    .setMaster(s"local[$threads]")
    .setAppName("yardstick")
    .set("spark.ui.enabled", "false")
    .set("spark.driver.host", "127.0.0.1")
    .set("spark.driver.bindAddress", "127.0.0.1")
    .set("spark.log.level", "ERROR")
    .set("spark.memory.fraction", "0.8")
    .set("spark.kryo.referenceTracking", "false")
    .set("spark.shuffle.compress", "false")
    .set("spark.shuffle.checksum.enabled", "false")
    .set("spark.shuffle.file.buffer", "256k")

  /** Runs `job` in a cold JVM and in a warm one, and reports the quicker run. */
  def report(sc: SparkContext, out: String)(job: => Seq[Any]): Unit = {
    val runs = Seq("cold", "warm").map { name =>
      sc.getPersistentRDDs.values.foreach(_.unpersist(blocking = true))
      FileUtil.fullyDeleteContents(new File(out))
      System.gc()
      val start = System.nanoTime()
      val digest = job
      val seconds = (System.nanoTime() - start) / 1e9
      println(s"$name $seconds")
      (digest, seconds)
    }
    val (digest, seconds) = runs.minBy(_._2)
    println(s"digest ${digest.map(format).mkString(" ")}")
    println(s"seconds $seconds")
  }

  private def format(field: Any): String = field match {
    case number: Double => "%.6f".formatLocal(Locale.ROOT, number)
    case other          => other.toString
  }
}
