import org.apache.spark.SparkContext
import org.apache.spark.graphx._
import org.apache.spark.rdd.RDD

/** The yardstick's graph workloads on GraphX. */
object GraphXPeer {
  def main(args: Array[String]): Unit = {
    val Array(workload, data, out) = args
    val job: Graph[Int, Int] => Seq[Any] = workload match {
      case "pagerank"   => pagerank
      case "components" => graph => digest(graph.connectedComponents().vertices)
      case "bfs"        => bfs
    }
    val conf = Harness.conf()
    GraphXUtils.registerKryoClasses(conf)
    val sc = new SparkContext(conf)
    // One partition for each core, since each further one copies more vertices.
    def load() = GraphLoader.edgeListFile(sc, data, numEdgePartitions = Harness.threads)
    try Harness.report(sc, out)(job(load()))
    finally sc.stop()
  }

  private def pagerank(graph: Graph[Int, Int]): Seq[Any] = {
    val (vertices, highest, weighted) = graph
      .staticPageRank(10)
      .vertices
      .map { case (vertex, rank) => (1L, rank, rank * (vertex % 100)) }
      .reduce((a, b) => (a._1 + b._1, a._2 max b._2, a._3 + b._3))
    Seq[Any](vertices, highest, weighted)
  }

  /** Its own `ShortestPaths` keeps a map at each vertex, so this uses Pregel on plain numbers. */
  private def bfs(graph: Graph[Int, Int]): Seq[Any] = {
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

  private def digest(pairs: RDD[(Long, Long)]): Seq[Any] = {
    val (count, sum, weighted) = pairs
      .map { case (vertex, n) => (1L, n, (n + 1) * (vertex % 100)) }
      .reduce((a, b) => (a._1 + b._1, a._2 + b._2, a._3 + b._3))
    Seq(count, sum, weighted)
  }
}
