"""The settings that make Spark quick on small local data."""

NO_EFFECT_ON_RESULTS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
QUICK_START = {
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.shuffle.sort.bypassMergeThreshold": "1",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
}
# Left at its default, MetaspaceSize causes several full collections while classes load.
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -XX:MetaspaceSize=256m"
# On small data, planning and compiling cost more than the work. These would change the order of
# a task's rows, and with it row numbers and float sums, so they serve only checks and hashes.
ORDER_FREE = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}

# Under org.apache.spark.sql. Each takes a good part of a second to initialise.
SLOW_CLASSES = (
    "catalyst.analysis.FunctionRegistry$",
    "ml.InternalFunctionRegistration$",
)

# These tell of parts of Spark that start late, and of housekeeping that no task can mend.
QUIET_LOGGERS = {
    "org.apache.hadoop.util.NativeCodeLoader": "ERROR",
    "org.apache.hadoop.metrics2": "ERROR",
    "org.apache.spark.sql.catalyst.util.SparkStringUtils": "ERROR",
    "org.apache.spark.util.SparkStringUtils": "ERROR",
    "org.apache.spark.sql.execution.streaming.sinks.FileStreamSink": "ERROR",
    "org.apache.spark.sql.execution.streaming.FileStreamSink": "ERROR",
    "org.apache.spark.rdd.MapPartitionsRDD": "ERROR",
    "org.apache.spark.sql.execution.datasources.v2.CreateNamespaceExec": "ERROR",
    "org.apache.spark.sql.hive.HiveExternalCatalog": "ERROR",
    "org.apache.hadoop.hive": "FATAL",
    "hive": "ERROR",
    "DataNucleus": "ERROR",
}
