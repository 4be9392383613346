import java.util.Locale

import org.apache.spark.{SparkConf, SparkContext}
import org.apache.spark.graphx._
import org.apache.spark.rdd.RDD

/** The yardstick's graph workloads on GraphX. */
object GraphXPeer {
  private val threads = sys.env.getOrElse("YARDSTICK_THREADS", "2").toInt

  def main(args: Array[String]): Unit = {
    val Array(workload, data, _) = args
    val job: Graph[Int, Int] => String = workload match {
      case "pagerank"   => pagerank
      case "components" => graph => digest(graph.connectedComponents().vertices)
      case "bfs"        => bfs
    }
    val conf = new SparkConf()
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
    GraphXUtils.registerKryoClasses(conf)
    val sc = new SparkContext(conf)
    try {
      val runs = Seq("cold", "warm").map { name =>
        sc.getPersistentRDDs.values.foreach(_.unpersist(blocking = true))
        System.gc()
        val (start, cpuAtStart) = (System.nanoTime(), cpuSeconds)
        // One partition for each core, since each further one copies more vertices.
        val digest = job(GraphLoader.edgeListFile(sc, data, numEdgePartitions = threads))
        val seconds = (System.nanoTime() - start) / 1e9
        println(s"$name $seconds, CPU ${cpuSeconds - cpuAtStart}")
        (digest, seconds)
      }
      val (digest, seconds) = runs.minBy(_._2)
      println(s"digest $digest")
      println(s"seconds $seconds")
    } finally sc.stop()
  }

  private def cpuSeconds = ProcessHandle.current.info.totalCpuDuration.get.toMillis / 1e3

  private def pagerank(graph: Graph[Int, Int]): String = {
    val (vertices, highest, weighted) = graph
      .staticPageRank(10)
      .vertices
      .map { case (vertex, rank) => (1L, rank, rank * (vertex % 100)) }
      .reduce((a, b) => (a._1 + b._1, a._2 max b._2, a._3 + b._3))
    "%d %.6f %.6f".formatLocal(Locale.ROOT, vertices, highest, weighted)
  }

  /** Its own `ShortestPaths` keeps a map at each vertex, so this uses Pregel on plain numbers. */
  private def bfs(graph: Graph[Int, Int]): String = {
    val far = Long.MaxValue - 1
    val hops = graph
      .mapVertices((vertex, _) => if (vertex == 0) 0L else far)
      .pregel(far, activeDirection = EdgeDirection.Out)(
        (_, own, offer) => own min offer,
        edge =>
          if (edge.srcAttr + 1 < edge.dstAttr) Iterator((edge.dstId, edge.srcAttr + 1))
          else Iterator.empty,
        _ min _
      )
    digest(hops.vertices.filter(_._2 != far))
  }

  private def digest(pairs: RDD[(Long, Long)]): String = {
    val (count, sum, weighted) = pairs
      .map { case (vertex, n) => (1L, n, (n + 1) * (vertex % 100)) }
      .reduce((a, b) => (a._1 + b._1, a._2 + b._2, a._3 + b._3))
    s"$count $sum $weighted"
  }
}
