import javax.tools.ToolProvider;

/** Something to record that has many deep stacks: javac, compiling one file so many times. */
public class Compiling {
  public static void main(String[] arguments) {
    var compiler = ToolProvider.getSystemJavaCompiler();
    for (int round = Integer.parseInt(arguments[0]); round > 0; round--)
      if (compiler.run(null, null, null, "-d", ".", arguments[1]) != 0) System.exit(1);
  }
}
