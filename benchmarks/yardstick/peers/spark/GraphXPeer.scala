import org.apache.spark.SparkContext
import org.apache.spark.graphx._
import org.apache.spark.rdd.RDD

/** The yardstick's graph workloads on GraphX. */
object GraphXPeer {
  def main(args: Array[String]): Unit = {
    val Array(workload, data, out) = args
    val job: Graph[Int, Int] => Seq[Any] = workload match {
      case "pagerank"   => graph => floatDigest(graph.staticPageRank(10).vertices)
      case "components" => graph => digest(graph.connectedComponents().vertices)
      case "bfs"        => distances
      case "paths"      => graph => distances(graph.mapEdges(e => 1 + ((e.srcId + e.dstId) % 9).toInt))
      case "labels"     => labels
      case "triangles"  => graph => digest(graph.triangleCount().vertices.mapValues(_.toLong))
      case "clustering" => clustering
      case "strong"     => graph => digest(graph.stronglyConnectedComponents(Int.MaxValue).vertices)
    }
    // Without checkpoints, hundreds of rounds overflow the stack.
    val conf = Harness.conf().set("spark.graphx.pregel.checkpointInterval", "25")
    GraphXUtils.registerKryoClasses(conf)
    val sc = new SparkContext(conf)
    sc.setCheckpointDir(sys.env("SPARK_LOCAL_DIRS") + "/checkpoints")
    // One partition for each core, since each further one copies more vertices.
    def load() = GraphLoader.edgeListFile(sc, data, numEdgePartitions = Harness.threads)
    try Harness.report(sc, out)(job(load()))
    finally sc.stop()
  }

  /** Its own `ShortestPaths` keeps a map at each vertex, so this uses Pregel on plain numbers. */
  private def distances(graph: Graph[Int, Int]): Seq[Any] = {
    val far = Long.MaxValue / 2
    val lengths = graph
      .mapVertices((vertex, _) => if (vertex == 0) 0L else far)
      .pregel(far, activeDirection = EdgeDirection.Out)(
        (_, own, offer) => own min offer,
        edge =>
          if (edge.srcAttr + edge.attr < edge.dstAttr) Iterator((edge.dstId, edge.srcAttr + edge.attr))
          else Iterator.empty,
        _ min _
      )
    digest(lengths.vertices.filter(_._2 != far))
  }

  /** Its own `LabelPropagation` leaves ties to the order of a map, so its digest would differ. */
  private def labels(graph: Graph[Int, Int]): Seq[Any] = {
    val last = (1 to 5).foldLeft(graph.mapVertices((vertex, _) => vertex)) { (labelled, _) =>
      val votes = labelled.aggregateMessages[List[Long]](
        edge => { edge.sendToSrc(List(edge.dstAttr)); edge.sendToDst(List(edge.srcAttr)) },
        (earlier, later) => later ::: earlier
      )
      labelled.joinVertices(votes)((_, _, votes) => commonest(votes.toArray)).cache()
    }
    digest(last.vertices)
  }

  private def commonest(votes: Array[Long]): Long = {
    java.util.Arrays.sort(votes)
    var (best, most, run) = (votes(0), 0, 0)
    for (at <- votes.indices) {
      run = if (at > 0 && votes(at) == votes(at - 1)) run + 1 else 1
      if (run > most) { best = votes(at); most = run }
    }
    best
  }

  private def clustering(graph: Graph[Int, Int]): Seq[Any] = {
    val simple = graph.removeSelfEdges().convertToCanonicalEdges().cache()
    val triangles = lib.TriangleCount.runPreCanonicalized(simple).vertices
    floatDigest(triangles.leftJoin(simple.degrees) { (_, count, degree) =>
      degree.filter(_ > 1).fold(0.0)(n => 2.0 * count / (n.toDouble * (n - 1)))
    })
  }

  private def floatDigest(scores: RDD[(Long, Double)]): Seq[Any] = {
    val (vertices, highest, weighted) = scores
      .map { case (vertex, score) => (1L, score, score * (vertex % 100)) }
      .reduce((a, b) => (a._1 + b._1, a._2 max b._2, a._3 + b._3))
    Seq[Any](vertices, highest, weighted)
  }

  private def digest(pairs: RDD[(Long, Long)]): Seq[Any] = {
    val (count, sum, weighted) = pairs
      .map { case (vertex, n) => (1L, n, (n + 1) * (vertex % 100)) }
      .reduce((a, b) => (a._1 + b._1, a._2 + b._2, a._3 + b._3))
    Seq(count, sum, weighted)
  }
}
