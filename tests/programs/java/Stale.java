/**
 * Leaves a return address on the stack, and then runs with two words pushed below a frame. A walk
 * that misses those finds the old address in place of the frame's own, and goes on from it to main.
 */
public class Stale {
    static final Object[] FROM = new Object[1], TO = new Object[1];
    static int total;

    static void few(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k,
                    int l) {
        total++;
    }

    static void more(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k,
                     int l, int m) {
        total++;
    }

    /** C1 pushes both arrays while it compares their classes. */
    static void copy(Object[] from, Object[] to) {
        for (int i = 0; i < 1000; i++)
            System.arraycopy(from, 0, to, 0, 1);
    }

    /** One more argument makes this frame two words larger than the next method's. */
    static void wide() {
        more(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13);
    }

    static void narrow() {
        if (total == 0)
            few(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
        copy(FROM, TO);
    }

    static void both() {
        wide();
        narrow();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 60000; i++)
            both();
    }
}
