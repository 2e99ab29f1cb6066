import sun.misc.Signal;

/** Runs its arguments as a command, hands signals on, and ends with the command's code. */
public class Shell {
    public static void main(String[] arguments) throws Exception {
        Process[] child = new Process[1];
        synchronized (child) {
            for (String name : new String[] {"TERM", "INT", "HUP", "USR1"}) {
                Signal.handle(new Signal(name), signal -> {
                    synchronized (child) {
                        send(name, child[0].pid());
                    }
                });
            }
            child[0] = new ProcessBuilder(arguments).inheritIO().start();
        }
        System.exit(child[0].waitFor());
    }

    private static void send(String name, long pid) {
        try {
            new ProcessBuilder("/bin/sh", "-c", "kill -" + name + " " + pid).start();
        } catch (java.io.IOException error) {
            error.printStackTrace();
        }
    }
}
